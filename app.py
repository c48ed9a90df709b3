"""`python app.py` is `lenshub serve`. A Hugging Face Space starts here."""

import sys

from hub.cli import main

if __name__ == "__main__":
    sys.exit(main(["serve", *sys.argv[1:]]))
