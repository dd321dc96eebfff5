"""What an image really is, from its first bytes. The APIs refuse a wrong type or size, and with it the whole chat."""

from binascii import a2b_base64

from h2go_core.model import Media

MAX_BASE64 = 5_242_880
MAX_SIDE = 8000


def real_type(image: Media) -> str | None:
    head = _head(image, 16)
    for mime, signature in (("png", b"\x89PNG"), ("jpeg", b"\xff\xd8\xff"), ("gif", b"GIF8")):
        if head.startswith(signature):
            return f"image/{mime}"
    return "image/webp" if head[8:12] == b"WEBP" else None


def is_oversized(media: Media) -> bool:
    """Whether it is an image that no request may hold."""
    return media.mime.startswith("image/") and (len(media.data) > MAX_BASE64 or max(sides(media)) > MAX_SIDE)


def _head(image: Media, characters: int) -> bytes:
    try:
        return a2b_base64(image.data[:characters])
    except ValueError:
        return b""


def sides(image: Media) -> tuple[int, int]:
    """In pixels; zero where they cannot be found."""
    head = _head(image, 1 << 18 if image.mime == "image/jpeg" else 40)

    def big(start: int, length: int) -> int:
        return int.from_bytes(head[start : start + length], "big")

    def little(start: int, length: int) -> int:
        return int.from_bytes(head[start : start + length], "little")

    match image.mime, head[12:16]:
        case "image/png", _:
            return big(16, 4), big(20, 4)
        case "image/gif", _:
            return little(6, 2), little(8, 2)
        case "image/webp", b"VP8X":
            return little(24, 3) + 1, little(27, 3) + 1
        case "image/webp", b"VP8L":
            return (little(21, 4) & 0x3FFF) + 1, (little(21, 4) >> 14 & 0x3FFF) + 1
        case "image/webp", _:
            return little(26, 2) & 0x3FFF, little(28, 2) & 0x3FFF
        case "image/jpeg", _:
            at = 2
            while at + 9 < len(head) and head[at] == 0xFF:
                if head[at + 1] in (0xC0, 0xC1, 0xC2):  # The start of a frame.
                    return big(at + 5, 2), big(at + 7, 2)
                at += 2 + big(at + 2, 2)
    return 0, 0
