# The executable.
