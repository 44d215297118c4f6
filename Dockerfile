# docs/installing.md says how to run the image.
FROM gcc:16-trixie AS build
WORKDIR /src
# On their own, so that a change to the code does not install the packages again.
COPY scripts/install scripts/
RUN scripts/install package
COPY . .
RUN scripts/package --output /out

# The same release of Debian, whose libraries the package was built against.
FROM debian:trixie-slim
# The user comes first, to give it a number that volumes and runAsNonRoot can rely on.
RUN --mount=from=build,source=/out,target=/out \
    groupadd --system --gid 999 groundwire \
    && useradd --system --uid 999 --gid 999 --home-dir /var/lib/groundwire \
        --shell /usr/sbin/nologin groundwire \
    && apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends /out/*.deb \
    && rm -rf /var/lib/apt/lists/*
USER 999:999
EXPOSE 6433
ENTRYPOINT ["groundwire"]
CMD ["serve", "-c", "/etc/groundwire/groundwire.ini"]
