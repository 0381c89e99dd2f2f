"""Taking back mistakes in the lines: voids, clock offsets and dismissals."""
