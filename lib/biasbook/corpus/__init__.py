"""Read, count and gender-swap corpora of any size. Nothing here imports torch."""
