"""Grid geometry, mask sets, scoring and design."""
