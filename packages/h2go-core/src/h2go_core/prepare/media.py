"""How much media one request may hold. Each limit leaves room for what the user and the tools will add."""

from h2go_core.model import Media
from h2go_core.prepare import images

MAX_IMAGES = 80
"""The APIs take 100."""
MAX_IMAGES_IF_LARGE = 12
"""The APIs take 20 once any of them has a side of over `LARGE` pixels."""
LARGE = 2000
MAX_PAGES = 60
"""In all documents together. The APIs take 100."""
MAX_BASE64 = 20_000_000
"""Characters of all media together. A request may be 32 MB."""

PAGE_TOKENS = 3_000
"""For a page's text and its picture."""
IMAGE_TOKENS = 1_600
PIXELS_PER_TOKEN = 750


class Allowance:
    """What one request holds so far."""

    def __init__(self, max_base64: int | None = None) -> None:
        self._max_base64 = max_base64 or MAX_BASE64
        self.count = self.tokens = 0
        self._images = self._pages = self._base64 = 0
        self._has_large = False

    def take(self, media: Media) -> bool:
        """Count it in, unless that would pass a limit."""
        if self._base64 + len(media.data) > self._max_base64:
            return False
        if media.mime.startswith("image/"):
            width, height = images.sides(media)
            has_large = self._has_large or not 0 < max(width, height) <= LARGE
            if self._images >= (MAX_IMAGES_IF_LARGE if has_large else MAX_IMAGES):
                return False
            self._images, self._has_large = self._images + 1, has_large
            self.tokens += min(100 + width * height // PIXELS_PER_TOKEN, IMAGE_TOKENS) if width else IMAGE_TOKENS
        else:
            from h2go_core.prepare import pdfs

            pages = pdfs.pages(media)
            if self._pages + pages > MAX_PAGES:
                return False
            self._pages += pages
            self.tokens += pages * PAGE_TOKENS
        self.count, self._base64 = self.count + 1, self._base64 + len(media.data)
        return True
