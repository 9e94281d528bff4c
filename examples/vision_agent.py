"""A small vision model, run on this machine, plays a browser task. It shows the path; it is too small to win.

pip install torch transformers
python examples/vision_agent.py [MODEL]
"""

import re
import sys

import gymnasium as gym
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

import orchard_gym as og

name = sys.argv[1] if len(sys.argv) > 1 else "HuggingFaceTB/SmolVLM-256M-Instruct"
processor = AutoProcessor.from_pretrained(name, do_image_splitting=False)
model = AutoModelForImageTextToText.from_pretrained(name)


def ask(image, question):
    content = [{"type": "image"}, {"type": "text", "text": question}]
    text = processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
    inputs = processor(text=text, images=[Image.fromarray(image)], return_tensors="pt")
    tokens = model.generate(**inputs, max_new_tokens=12, do_sample=False)
    return processor.decode(tokens[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True).strip()


with gym.make("Orchard/GUI-v0", marks=True, viewport=(800, 600), max_steps=4, score_at_limit=True) as env:
    obs, info = env.reset(seed=0, options={"task_id": "press-button/1"})
    task = info["messages"][0]["content"]
    print(task)
    terminated = truncated = False
    while not (terminated or truncated):
        # A model of this size cannot write tool calls, so it picks one of the numbered marks.
        choices = "\n".join(f"{element['id']}: {element['name']}" for element in info["elements"])
        answer = ask(obs["image"], f"Task: {task}\n{choices}\nWhich number should be clicked?")
        number = re.search(r"\d+", answer)
        action = og.call("click", element=int(number[0])) if number else og.call("done", response=answer)
        obs, reward, terminated, truncated, info = env.step(action)
        print(f"{answer!r} -> {action} -> {info['messages'][0]['content']}")
print(f"Reward {reward}: {info['reason']}")
