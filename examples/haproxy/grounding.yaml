sources:
  billing:
    adapter: postgres
    # Each is HOST:PORT. They are tried in order.
    host:
      - ${env:PRIMARY}
      - ${env:REPLICA}
    dbname: billing
    user: reader
    password: ${env:READER_PASSWORD}
    sslmode: verify-full
    sslrootcert: postgres-ca.crt
    connect_timeout: 1
