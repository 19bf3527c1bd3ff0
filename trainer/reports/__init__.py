"""Self-contained HTML reports: one page frame and one figure style for all of them."""
