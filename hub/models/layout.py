"""PP-DocLayout, which finds the elements of a page and puts them in reading order."""

from pathlib import Path

import torch
from PIL.Image import Image as Pixels
from transformers import AutoConfig, AutoModelForObjectDetection, PPDocLayoutV2ImageProcessor

from hub.core.errors import ModelError
from hub.output.elements import Rectangle

MODEL_TYPES = ("pp_doclayout_v2", "pp_doclayout_v3")
THRESHOLD = 0.3


class LayoutModel:
    """It is small, and runs on the CPU."""

    def __init__(self, folder: Path) -> None:
        try:
            if (kind := AutoConfig.from_pretrained(folder).model_type) not in MODEL_TYPES:
                raise ModelError(f"A layout model must be PP-DocLayout V2 or V3, and this one is {kind}.")
            self._model = AutoModelForObjectDetection.from_pretrained(folder, dtype=torch.float32).eval()
            # That of V3 differs only in tracing outlines, for which it needs OpenCV.
            self._processor = PPDocLayoutV2ImageProcessor.from_pretrained(folder)
        except (OSError, ValueError) as error:
            raise ModelError(f"The layout model cannot be read: {error}") from error
        self.nbytes: int = self._model.get_memory_footprint()

    @torch.inference_mode()
    def detect(self, page: Pixels) -> list[tuple[str, Rectangle]]:
        """Each element's label and box. The boxes may overlap, and reach past the page."""
        outputs = self._model(**self._processor(images=page, return_tensors="pt"))
        (found,) = self._processor.post_process_object_detection(outputs, THRESHOLD, target_sizes=[(1, 1)])
        labels = (self._model.config.id2label[label] for label in found["labels"].tolist())
        return list(zip(labels, map(tuple, found["boxes"].tolist()), strict=True))
