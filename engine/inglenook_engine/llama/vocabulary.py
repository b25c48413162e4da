"""A loaded model's tokeniser."""

import ctypes
import re
from collections.abc import Mapping, Set

import llama_cpp

from inglenook_engine.errors import ModelFileError

_CONTROL = llama_cpp.LLAMA_TOKEN_ATTR_CONTROL | llama_cpp.LLAMA_TOKEN_ATTR_UNKNOWN
_ADDED = llama_cpp.LLAMA_TOKEN_ATTR_USER_DEFINED
_BRACKET = re.compile(r"[<>\[\]|◁▷]")
_HTML_TAG = re.compile(
    r"</?(a|b|blockquote|body|caption|code|div|em|footer|h[1-6]|html|i|iframe|img|li|s|span"
    r"|strong|sub|sup|table|tbody|td|tfoot|th|thead|tr|u|ul)>"
)


def _is_markup(spelling: str) -> bool:
    """Tell an added token such as <think> from added words, indents and Gemma's HTML tags."""
    return (
        len(spelling) > 1 and bool(_BRACKET.search(spelling)) and not _HTML_TAG.fullmatch(spelling)
    )


class LlamaVocabulary:
    """The Vocabulary of a llama.cpp model. It must not be used after the model is freed."""

    def __init__(self, model: llama_cpp.llama_model_p) -> None:
        vocab = llama_cpp.llama_model_get_vocab(model)
        if not vocab or llama_cpp.llama_vocab_type(vocab) == llama_cpp.LLAMA_VOCAB_TYPE_NONE:
            raise ModelFileError("The model has no vocabulary, so it cannot chat. Choose another.")
        self.pointer = vocab
        self.size: int = llama_cpp.llama_vocab_n_tokens(vocab)
        # Cached, since a native call releases the GIL and may wait milliseconds to get it back.
        self._pieces: dict[int, bytes] = {}
        self._ends: dict[int, bool] = {}

        bos, eos = llama_cpp.llama_vocab_bos(vocab), llama_cpp.llama_vocab_eos(vocab)
        self.bos: int | None = (
            bos if bos >= 0 and llama_cpp.llama_vocab_get_add_bos(vocab) else None
        )
        self.bos_text = self._spelling(bos)
        self.eos_text = self._spelling(eos)

        special, control = {}, set()
        for token, kind in enumerate(self._kinds()):
            if kind & _CONTROL:
                control.add(token)
                special[self._spelling(token)] = token
            elif kind & _ADDED and _is_markup(spelling := self._spelling(token)):
                special[spelling] = token
        special.pop("", None)
        self.special: Mapping[str, int] = special
        self.control: Set[int] = control
        roles = (llama_cpp.llama_vocab_fim_pre, llama_cpp.llama_vocab_fim_suf)
        infill = tuple(self._spelling(f(vocab)) for f in (*roles, llama_cpp.llama_vocab_fim_mid))
        self.infill = infill if special.keys() >= set(infill) else ()

    def tokenize(self, text: str, *, special: bool = True, markers: bool = False) -> list[int]:
        data = text.encode()
        room = len(data) + 1
        while True:
            tokens = (llama_cpp.llama_token * room)()
            count = llama_cpp.llama_tokenize(
                self.pointer, data, len(data), tokens, room, markers, special
            )
            if count >= 0:
                return tokens[:count]
            room = -count

    def piece(self, token: int) -> bytes:
        if (piece := self._pieces.get(token)) is None:
            piece = self._pieces[token] = self._read_piece(token)
        return piece

    def is_end(self, token: int) -> bool:
        if (end := self._ends.get(token)) is None:
            end = self._ends[token] = llama_cpp.llama_vocab_is_eog(self.pointer, token)
        return end

    def _read_piece(self, token: int) -> bytes:
        if not 0 <= token < self.size:  # llama.cpp would abort the process.
            raise ValueError(f"Token {token} is not in the vocabulary")
        room = 64
        while True:
            buffer = ctypes.create_string_buffer(room)
            count = llama_cpp.llama_token_to_piece(self.pointer, token, buffer, room, 0, True)
            if count >= 0:
                return buffer.raw[:count]
            room = -count

    def _spelling(self, token: int) -> str:
        if not 0 <= token < self.size:
            return ""
        text: bytes = llama_cpp.llama_vocab_get_text(self.pointer, token)
        return text.decode(errors="replace")

    def _kinds(self) -> list[int]:
        # PYFUNCTYPE keeps the GIL. Releasing it for each of a quarter of a million tokens would
        # make loading very slow whenever another thread is busy.
        address = ctypes.cast(llama_cpp.llama_vocab_get_attr, ctypes.c_void_p).value
        kind = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int32)(address or 0)
        return [kind(self.pointer, token) for token in range(self.size)]
