"""As much of the C ABI as it takes to ask for a reply under a schema."""

import ctypes
import json
import os
from pathlib import Path
from typing import Any

FINISH_END = 1
FINISH_MAX_TOKENS = 3


class Glyd:
    def __init__(self, library: str, folder: Path) -> None:
        self.library = ctypes.CDLL(os.path.abspath(library))
        options = self.make("options_new")
        self.call("options_set_text", options, b"device", b"cpu")
        self.set_int(options, "threads", 1)
        self.model = self.make("model_load", bytes(folder), options)
        self.library.glyd_options_free(options)

    def call(self, name: str, *arguments: Any) -> None:
        function = getattr(self.library, "glyd_" + name)
        function.restype = ctypes.c_void_p
        if error := function(*arguments):
            self.library.glyd_error_message.restype = ctypes.c_char_p
            raise RuntimeError(
                self.library.glyd_error_message(ctypes.c_void_p(error)).decode()
            )

    def make(self, name: str, *arguments: Any) -> ctypes.c_void_p:
        handle = ctypes.c_void_p()
        self.call(name, *arguments, ctypes.byref(handle))
        return handle

    def set_int(self, options: ctypes.c_void_p, key: str, value: int) -> None:
        self.call("options_set_int", options, key.encode(), ctypes.c_int64(value))

    def start(
        self,
        prompt: str,
        schema: bytes,
        max_tokens: int,
        seed: int | None = None,
        biases: dict[int, float] | None = None,
    ) -> ctypes.c_void_p:
        """Greedy unless there is a seed."""
        request = json.dumps({"messages": [{"role": "user", "content": prompt}]})
        options = self.make("options_new")
        self.call("options_set_text", options, b"schema", schema)
        self.call(
            "options_set_float",
            options,
            b"temperature",
            ctypes.c_double(seed is not None),
        )
        for key, value in {
            "seed": seed or 0,
            "max_tokens": max_tokens,
            "top_k": 0,
        }.items():
            self.set_int(options, key, value)
        for token, bias in (biases or {}).items():
            self.call("options_set_bias", options, token, ctypes.c_double(bias))
        sequence = self.make("sequence_new", self.model)
        stream = self.make("chat", sequence, request.encode(), options)
        self.library.glyd_sequence_free(sequence)
        self.library.glyd_options_free(options)
        return stream

    def finish(self, stream: ctypes.c_void_p) -> tuple[int, int, bytes]:
        """The reason that the reply ended, its number of tokens, and its text."""
        self.library.glyd_piece_text.restype = ctypes.c_char_p
        tokens, text = 0, b""
        while piece := self.make("stream_next", stream, ctypes.c_int64(-1)):
            tokens += self.library.glyd_piece_token(piece) >= 0
            text += self.library.glyd_piece_text(piece, None)
        reason = self.library.glyd_stream_finish(stream)
        self.library.glyd_stream_free(stream)
        return reason, tokens, text
