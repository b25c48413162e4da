"""A llama.cpp context, which can be replaced by one that computes attention the other way."""

from typing import Any

import llama_cpp


class Context:
    def __init__(self, weights: llama_cpp.llama_model_p, parameters: Any) -> None:
        self._weights, self._parameters = weights, parameters
        self.pointer: Any = llama_cpp.llama_init_from_model(weights, parameters)
        """None if it could not be made."""

    @property
    def flash(self) -> bool:
        return bool(self._parameters.flash_attn_type)

    def reopen(self, flash: bool) -> None:
        """Start empty. The old one goes first, since memory may not hold both."""
        parameters = self._parameters
        if self.pointer:
            threads = llama_cpp.llama_n_threads(self.pointer)
            parameters.n_threads = parameters.n_threads_batch = threads
        parameters.flash_attn_type = int(flash)
        self.close()
        self.pointer = llama_cpp.llama_init_from_model(self._weights, parameters)

    def close(self) -> None:
        if self.pointer:
            llama_cpp.llama_free(self.pointer)
            self.pointer = None
