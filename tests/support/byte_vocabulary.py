"""A vocabulary that needs no model: one token for each byte, then the special tokens."""

import re


class ByteVocabulary:
    """`added` tokens match even in plain text, as llama.cpp's user-defined ones do."""

    def __init__(self, control=(), added=(), bos=None, pieces=None):
        control = ["<|im_start|>", "<|im_end|>", *control, *([bos] if bos else [])]
        self.special = {text: 256 + index for index, text in enumerate([*control, *added])}
        self.control = {self.special[text] for text in control}
        self.infill = ()
        self.bos = self.special.get(bos)
        self.bos_text = bos or ""
        self.eos_text = "<|im_end|>"
        self.end = self.special[self.eos_text]
        self._added = list(added)
        self._pieces = [bytes([byte]) for byte in range(256)] + [s.encode() for s in self.special]
        for token, piece in (pieces or {}).items():
            self._pieces[token] = piece
        self.size = len(self._pieces)

    def tokenize(self, text, *, special=True):
        live = sorted(self.special if special else self._added, key=len, reverse=True)
        parts = re.split(f"({'|'.join(map(re.escape, live))})", text) if live else [text]
        tokens = []
        for index, part in enumerate(parts):
            tokens += [self.special[part]] if index % 2 else part.encode()
        return tokens

    def piece(self, token):
        return self._pieces[token]

    def is_end(self, token):
        return token == self.end
