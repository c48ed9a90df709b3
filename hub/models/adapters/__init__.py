"""LoRA adapters: peft reads them, and they run on a twin of their base that shares its weights."""
