"""A stream of JSON in, a small valid result out. No I/O."""
