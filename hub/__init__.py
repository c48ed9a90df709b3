"""lenshub: chat with any text or vision-language model on the Hugging Face Hub."""
