"""From messages to token ids and media spans: the chat template, media placeholders and trimming."""
