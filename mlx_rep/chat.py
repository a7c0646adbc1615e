"""`Chat`"""

from collections.abc import Iterator

from mlx_rep.engine.conversation import Conversation
from mlx_rep.engine.guarded import drain
from mlx_rep.inputs.prompts import Images, Prompt
from mlx_rep.result import Chunk, Result


class Chat:
    """Made by `VLM.chat`. The penalty window covers the whole conversation."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation

    def send(self, prompt: Prompt, images: Images = ()) -> Result:
        """The reply to one more turn."""
        return drain(self.stream(prompt, images))

    def stream(self, prompt: Prompt, images: Images = ()) -> Iterator[Chunk]:
        """The reply as it comes. If it is broken off, the conversation keeps what was shown."""
        return self._conversation.stream(prompt, images)

    def clear(self) -> None:
        """Forget the conversation."""
        self._conversation.clear()
