"""The real weights that the tests download."""

TEXT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
VISION_MODEL = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
DOCUMENT_MODEL = "ibm-granite/granite-docling-258M"
SPEECH_MODEL = "openai/whisper-base"
