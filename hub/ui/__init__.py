"""The page: a frame of tabs, each in a module or package of its own. Importing `views` alone needs no gradio."""
