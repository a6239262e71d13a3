"""What a virtual raster (VRT) names, found before GDAL opens any of it."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from hyrs.data.imagery.scene import unreadable

NAMES_A_FILE = ("sourcefilename", "sourcedataset", "dempath")
KINDS = re.compile("VRT(Sourced|Derived|Warped|Pansharpened)(RasterBand|Dataset)", re.IGNORECASE)
# A URL, one of GDAL's virtual file systems, or a driver's connection string such as WMS:...
NOT_A_PATH = re.compile(r"[/\\]vsi|[a-z][\w+.-]+:", re.IGNORECASE)


def is_vrt(path: Path) -> bool:
    return path.suffix.lower() == ".vrt"


def sources(path: Path) -> list[Path]:
    """The files that it reads at any depth, as far as they can be told."""
    return _follow(path)[0]


def checked_sources(path: Path) -> list[Path]:
    found, faults = _follow(path)
    if faults:
        raise unreadable(path, faults[0])
    return found


def _follow(path: Path) -> tuple[list[Path], list[str]]:
    found, faults, waiting = dict[Path, Path](), [], [path]
    while waiting:
        current = waiting.pop()
        try:
            root = ElementTree.parse(current).getroot()
        except (ElementTree.ParseError, OSError, ValueError, LookupError):
            faults.append(f"{current.name} is not a readable VRT. Build it again.")
            continue
        for name, text, relative in _settings(root):
            if fault := _fault(name, text):
                faults.append(fault)
            elif name in NAMES_A_FILE:
                source = current.resolve().parent / text if relative else Path(text)
                if not source.is_file():
                    faults.append(f"its source {source} is missing. Build the VRT again.")
                elif source.resolve() not in found:
                    found[source.resolve()] = source
                    waiting += [source] * is_vrt(source)
    return list(found.values()), faults


def _settings(root: ElementTree.Element) -> Iterator[tuple[str, str, bool]]:
    """Each name, its text, and whether a path there is relative to the VRT. GDAL ignores the
    case of names, and takes an attribute for an element."""
    for element in root.iter():
        attributes = {name.lower(): text for name, text in element.attrib.items()}
        relative = bool(re.match(r"\s*[+-]?0*[1-9]", attributes.get("relativetovrt", "")))
        yield element.tag.rpartition("}")[2].lower(), (element.text or "").strip(), relative
        yield from ((name, text.strip(), False) for name, text in attributes.items())


def _fault(name: str, text: str) -> str:
    is_location = name in NAMES_A_FILE and NOT_A_PATH.match(text)
    if is_location or (name.endswith("srs") and re.match(r"/vsi|\w+://", text)):
        return f"it names {text}, and URLs are not supported. Make a VRT of local files."
    if name == "pixelfunctioncode" or (name == "pixelfunctionlanguage" and text.upper() != "C"):
        return "it runs code, which HyRS never does. Save it as a GeoTIFF."
    hides_files = name == "geoloctransformer" or (name == "key" and text.upper() == "ROOT_PATH")
    if hides_files or (name == "subclass" and not KINDS.fullmatch(text)):
        return f"it uses {text or name}, which is not supported. Save it as a GeoTIFF."
    return ""
