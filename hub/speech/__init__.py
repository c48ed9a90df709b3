"""Sound to timed sentences: speech is found, packed into windows, and read by Whisper."""
