"""The compiled parts of both samplers. They allocate nothing, and work on the arrays of a chain."""
