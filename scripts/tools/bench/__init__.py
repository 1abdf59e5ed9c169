"""Seam beside its limits and its peers. Contenders take turns. See docs/performance.md."""
