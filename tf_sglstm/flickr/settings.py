"""Settings of the crawl."""

from dataclasses import dataclass

from tf_sglstm.options import Settings, option

REUSABLE = ("4", "5", "9", "10", "11", "12")  # CC BY, CC BY-SA and the public domain


@dataclass(frozen=True)
class CrawlSettings(Settings):
    """The crawl"""

    query: str = option("", "Words to find in titles, descriptions and tags.")
    licenses: tuple[str, ...] = option(
        REUSABLE, "Flickr's licence numbers, comma-separated. With none, every licence."
    )
    min_upload_date: str = option("2004-01-01", "The first day, in UTC.")
    max_upload_date: str = option("", "The last day. Default: when the crawl began.")
    max_photos: int = option(0, "Stop after this many photos. 0: no limit.", 0)
    workers: int = option(8, "Downloads at once.", 1, 64)
    calls_per_hour: float = option(3400.0, "API calls an hour. Flickr allows a key 3,600.", 1)
    timeout: float = option(60.0, "Seconds that one whole reply may take.", 0.01)
    retries: int = option(5, "Further tries after a passing failure.", 0, 1000)
    backoff: float = option(2.0, "Seconds before the first retry. Each wait doubles.", 0)
    api_url: str = option("https://api.flickr.com/services/rest/", "The API's address.")
