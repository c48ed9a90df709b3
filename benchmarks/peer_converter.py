"""Writes a checkpoint as an F16 file with llama.cpp's own converter. It leaves out the vocabulary: we time token ids.

Usage: python peer_converter.py LLAMA_CPP_SOURCE CHECKPOINT TARGET
"""

import sys
from pathlib import Path


def convert(source: Path, checkpoint: Path, target: Path) -> None:
    sys.path[:0] = [str(source), str(source / "gguf-py")]
    import gguf
    from conversion import ModelBase, ModelType, get_model_architecture, get_model_class

    family = get_model_class(get_model_architecture(ModelBase.load_hparams(checkpoint, False), ModelType.TEXT))

    class Converter(family):
        model_arch = family.model_arch
        no_mtp = True

        def set_vocab(self) -> None:
            self.gguf_writer.add_tokenizer_model("none")
            self.gguf_writer.add_vocab_size(self.hparams["vocab_size"])

    Converter(checkpoint, gguf.LlamaFileType.MOSTLY_F16, target).write()


if __name__ == "__main__":
    convert(*map(Path, sys.argv[1:]))
