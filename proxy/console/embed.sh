#!/bin/sh
# Prints the C source of page_files[] for the files that it is given.
set -eu

echo '#include "proxy/console/page.h"'
echo 'const struct page_file page_files[] = {'
for file; do
    echo "{\"${file##*/}\", (const unsigned char[]){"
    od -An -v -tu1 "$file" | sed 's/[0-9][0-9]*/&,/g'
    echo "}, $(wc -c <"$file")},"
done
echo '{0}};'
