from types import SimpleNamespace

from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from mlx_rep.models.token_classes import named_media_ids
from mlx_rep.models.vocabulary import Vocabulary
from tests import tiny


def test_smolvlms_classes(vlm):
    classes = tiny.classes(vlm)
    assert len(classes.media) == 39
    assert set(classes.encode("<end_of_utterance><|im_start|>")) <= classes.special
    assert set(classes.encode("12.5 ...\n|")) <= classes.structure
    assert not set(classes.encode("桌子鑫नमस्ते a")) & classes.structure


def test_media_ids_come_from_nested_configs_but_not_from_counts():
    inner = SimpleNamespace(audio_token_id=4, audio_ms_per_token=40, boi_token_index=5)
    config = SimpleNamespace(image_token_index=-200, num_image_token=256, thinker_config=inner)
    assert named_media_ids(config, {"image_patch_id": [9]}) == {-200, 4, 5, 9}


def test_sentencepiece_spaces_and_byte_tokens_are_spelled_as_the_tokenizer_decodes_them():
    pieces = ["▁", "a", "▁a", "<0xE4>", "<0xB8>", "<0xAD>"]
    backend = Tokenizer(
        models.BPE({p: i for i, p in enumerate(pieces)}, [("▁", "a")], byte_fallback=True)
    )
    backend.pre_tokenizer = pre_tokenizers.Metaspace()
    backend.decoder = decoders.Sequence(
        [
            decoders.Replace("▁", " "),
            decoders.ByteFallback(),
            decoders.Fuse(),
            decoders.Strip(" ", 1),
        ]
    )
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend)
    vocabulary, (first, *rest) = Vocabulary.of(tokenizer), tokenizer.encode("a a中")
    assert (vocabulary.first(first) + b"".join(vocabulary[t] for t in rest)).decode() == "a a中"
    assert vocabulary.letterless == {0}
