"""Reads one picture with transformers in float32, and prints its times and its count of tokens.

It runs in an environment of its own, with PyTorch, transformers and Pillow.
"""

import sys
import time

import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

name, prompt, path = sys.argv[1:]
processor = AutoProcessor.from_pretrained(name)
model = AutoModelForImageTextToText.from_pretrained(name, dtype=torch.float32)
steps = []


def note_time(_, logits):
    steps.append(time.perf_counter())
    return logits


start = time.perf_counter()
turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": prompt}]}
text = processor.apply_chat_template([turn], add_generation_prompt=True)
inputs = processor(text=text, images=[Image.open(path)], return_tensors="pt")
model.generate(
    **inputs, max_new_tokens=5000, do_sample=False, use_cache=True, logits_processor=[note_time]
)
print(steps[-1] - start, steps[-1] - steps[0], len(steps))
