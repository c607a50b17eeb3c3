"""These are the limits that sitemaps.org, Google and IndexNow set. A URL's and a text's are in characters."""

from datetime import timedelta

ENTRIES_PER_FILE = 50_000
BYTES_PER_FILE = 52_428_800
SHORTEST_URL = 12
LONGEST_URL = 2047

IMAGES_PER_PAGE = 1000
TAGS_PER_VIDEO = 32
VIDEO_TITLE = 100
VIDEO_DESCRIPTION = 2048
VIDEO_SECONDS = 28_800

NEWS_PER_FILE = 1000
NEWS_AGE = timedelta(hours=48)

ROBOTS_BYTES = 500 * 1024
INDEXNOW_URLS = 10_000
