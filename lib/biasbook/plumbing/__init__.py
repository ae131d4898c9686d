"""What every layer needs: messages, notes for the build, safe writing, and tables as text."""
