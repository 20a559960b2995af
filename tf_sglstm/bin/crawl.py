"""Downloads the photos and descriptions that a Flickr search finds, for sglstm-prepare to read.

Usage: FLICKR_API_KEY=... sglstm-crawl --query="new york" --output=DIR [--licenses=4,5,9,10,11,12]

The same command resumes, and tries failed downloads again. Flickr gives new API keys only to paid
accounts.
"""

import json
import os

from tf_sglstm.bin import command, flags
from tf_sglstm.bin.flags import FLAGS
from tf_sglstm.errors import InputError
from tf_sglstm.flickr.settings import CrawlSettings


def work() -> int:
    from tf_sglstm.flickr.crawl import FAILED, LISTING, crawl

    if not (key := os.environ.get("FLICKR_API_KEY", "").strip()):
        raise InputError("Put your Flickr API key in the environment variable FLICKR_API_KEY.")
    folder = flags.path("output")
    summary = crawl(flags.read(CrawlSettings), key, folder)
    if FLAGS.json:
        print(json.dumps(summary))
    else:
        print(f"Kept {summary['photos']:,} photos, listed in {folder / LISTING}.")
        for cause, count in summary["dropped"].items():
            print(f"  dropped {count:,}: {cause}")
    return int(FAILED in summary["dropped"] and not summary["photos"])


def main() -> None:
    command.run(work, __doc__, ("output", "json"), (CrawlSettings,))


if __name__ == "__main__":
    main()
