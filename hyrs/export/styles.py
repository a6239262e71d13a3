"""The style with which QGIS opens a GeoPackage. It takes the default from `layer_styles`."""

import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing
from xml.etree.ElementTree import Element, SubElement, tostring

from PIL import ImageColor

from hyrs.figures.colours import NEUTRAL

SCHEMA = """
CREATE TABLE layer_styles (
    id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL,
    f_table_catalog TEXT(256), f_table_schema TEXT(256), f_table_name TEXT(256),
    f_geometry_column TEXT(256), styleName TEXT(30), styleQML TEXT, styleSLD TEXT,
    useAsDefault BOOLEAN, description TEXT, owner TEXT(30), ui TEXT(30),
    update_time DATETIME DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ', 'now')));
INSERT INTO gpkg_contents (table_name, data_type, identifier)
    VALUES ('layer_styles', 'attributes', 'layer_styles');
"""
DEFAULT = """
INSERT INTO layer_styles (f_table_catalog, f_table_schema, f_table_name, f_geometry_column,
    styleName, styleQML, styleSLD, useAsDefault, description, owner)
SELECT '', '', table_name, column_name, table_name, ?, '', 1, '', '' FROM gpkg_geometry_columns
"""


def with_style(geopackage: bytes, qml: str) -> bytes:
    with closing(sqlite3.connect(":memory:")) as db:
        db.deserialize(geopackage)
        db.executescript(SCHEMA)
        db.execute(DEFAULT, (qml,))
        db.commit()
        return db.serialize()


def by_class(colours: Mapping[str, str]) -> str:
    """Outlines with a faint fill, so that the imagery shows. An empty value takes all others."""
    renderer = Element("renderer-v2", type="categorizedSymbol", attr="label")
    categories, symbols = SubElement(renderer, "categories"), SubElement(renderer, "symbols")
    for number, (name, colour) in enumerate([*colours.items(), ("", NEUTRAL)]):
        entry = {"value": name, "label": name or "other", "symbol": str(number), "render": "true"}
        SubElement(categories, "category", entry)
        symbols.append(_symbol(number, _rgba(colour, 40), _rgba(colour, 255), 0.5))
    return _document(renderer)


def by_range(column: str, ranges: Sequence[tuple[int, int, str, str]]) -> str:
    """Each range is its least and its greatest value, its name and its colour."""
    renderer = Element("renderer-v2", type="graduatedSymbol", attr=column)
    listed, symbols = SubElement(renderer, "ranges"), SubElement(renderer, "symbols")
    for number, (low, high, name, colour) in enumerate(ranges):
        entry = {"lower": str(low), "upper": str(high), "label": name, "symbol": str(number)}
        SubElement(listed, "range", entry, render="true")
        symbols.append(_symbol(number, _rgba(colour, 190), "60,60,60,255", 0.25))
    return _document(renderer)


def _symbol(number: int, fill: str, line: str, millimetres: float) -> Element:
    symbol = Element("symbol", name=str(number), type="fill", alpha="1")
    layer = SubElement(symbol, "layer", {"class": "SimpleFill", "enabled": "1"})
    options = SubElement(layer, "Option", type="Map")
    settings = {"color": fill, "outline_color": line, "outline_width": str(millimetres)}
    for name, value in settings.items():
        SubElement(options, "Option", name=name, value=value, type="QString")
    return symbol


def _rgba(colour: str, opacity: int) -> str:
    return ",".join(map(str, (*ImageColor.getrgb(colour), opacity)))


def _document(renderer: Element) -> str:
    (root := Element("qgis", version="3.22.0", styleCategories="Symbology")).append(renderer)
    return tostring(root, "unicode")
