"""Usage: URL PICTURE"""

import json
import sys

from gradio_client import Client, handle_file

url, picture = sys.argv[1:]
client = Client(url, verbose=False, analytics_enabled=False)
brief = {"temperature": 0, "max_tokens": 16, "detail": "low", "api_name": "/chat"}
schema = {"type": "object", "properties": {"number": {"enum": [12, 47]}}, "required": ["number"]}
history = [{"role": "user", "content": "My name is Ada."}, {"role": "assistant", "content": "Hello, Ada."}]
results = {
    "listed": list(client.view_api(print_info=False, return_format="dict")["named_endpoints"]),
    "streamed": list(client.submit("What does the sign say?", [handle_file(picture)], **brief)),
    "remembered": client.predict("What is my name?", history=history, **brief),
    "structured": client.predict("Which gate?", handle_file(picture), schema=schema, **brief | {"max_tokens": 40}),
    "read": client.predict(handle_file(picture), detail="low", api_name="/ocr"),
}
print(json.dumps(results))
