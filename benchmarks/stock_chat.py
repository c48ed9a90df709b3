"""A greedy answer as transformers' own manual would have it. Like `lenshub chat`, it ends with its speed on stderr.

Usage: python stock_chat.py FOLDER TOKENS PROMPT
"""

import sys
import time

from transformers import AutoModelForCausalLM, AutoTokenizer

if __name__ == "__main__":
    folder, tokens, prompt = sys.argv[1:]
    tokenizer, model = AutoTokenizer.from_pretrained(folder), AutoModelForCausalLM.from_pretrained(folder)
    chat = [{"role": "user", "content": prompt}]
    inputs = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
    times = []

    def clock(*_: object, **__: object) -> bool:
        times.append(time.perf_counter())
        return False

    answer = model.generate(**inputs, max_new_tokens=int(tokens), do_sample=False, stopping_criteria=[clock])
    print(tokenizer.decode(answer[0, -len(times) :]))
    if len(times) > 1:
        print(f"{(len(times) - 1) / (times[-1] - times[0]):.1f} tokens/s", file=sys.stderr)
