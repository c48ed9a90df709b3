"""The real weights that the tests download."""

TEXT_REPO = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXT_COMMIT = "12fd25f77366fa6b3b4b768ec3050bf629380bac"
TEXT_MODEL = f"{TEXT_REPO}@{TEXT_COMMIT}"  # A mirror may name a newer commit as main before it holds that one whole.
VISION_MODEL = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
DOCUMENT_MODEL = "ibm-granite/granite-docling-258M"
SPEECH_MODEL = "openai/whisper-base"
