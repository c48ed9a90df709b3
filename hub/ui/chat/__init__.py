"""The Chat tab.

The browser sends a `Draft` that names one of the `actions`. The action, a plain generator over the `Session`, yields
`Change`s. `screen` draws the regions that they name, and `tab` is the only part that knows gradio.
"""
