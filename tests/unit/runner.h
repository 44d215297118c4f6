#pragma once

#include <check.h>

/* Each test program defines this; the runner supplies main(). */
void add_tests(TCase *tests);
