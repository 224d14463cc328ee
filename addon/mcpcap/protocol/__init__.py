"""What messages mean: which reply answers which call, tool lists, revisions. No I/O."""
