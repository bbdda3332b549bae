# The schema validator's tests.
