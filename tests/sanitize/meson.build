# The sanitizer's tests.
