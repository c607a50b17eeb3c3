"""This module writes the demo's SQLite database from a seeded generator. Its dates count back from today."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import product
from pathlib import Path
from random import Random

Row = tuple[object, ...]

COMPANIES = 420

_SEED = 7

_TABLES = {
    "categories": "id integer primary key, path text, retired integer, updated_at text",
    "companies": "id integer primary key, slug text, logo text, is_active integer, updated_at text",
    "catalogs": "id integer primary key, company_id integer, slug text, is_public integer, updated_at text",
    "communities": "id integer primary key, slug text, is_public integer, updated_at text",
    "products": "id integer primary key, company_id integer, slug text, images text, videos text, "
    "is_public integer, updated_at text",
    "users": "id integer primary key, handle text, is_active integer, has_public_profile integer, updated_at text",
    "help_texts": "topic_id integer, culture text, slug text, edited_at text",
    "articles": "id integer primary key, slug text, title text, published_at text",
}
_FAMILIES = ["bearings", "valves", "pumps", "fasteners", "sensors", "couplings", "gears", "seals", "motors", "hoses"]
_MATERIALS = ["stainless", "brass", "cast-iron", "aluminium", "ceramic", "polymer"]
_PARTS = ["ball-valve", "flange", "hex-bolt", "gear-pump", "o-ring", "kugellager", "überdruckventil", "écrou", "歯車"]
_TRADES = ["antriebe", "hydraulics", "précision", "fundición", "精機", "tooling", "maschinenbau", "castings"]
_PLACES = ["nordsee", "alpen", "río-claro", "lakeside", "côte-est", "北山", "südhafen", "redrock"]
_HELP = {
    "en-US": (["create", "edit", "share", "export"], ["account", "catalog", "quote", "order", "invoice"]),
    "de-DE": (["anlegen", "ändern", "teilen", "exportieren"], ["konto", "katalog", "angebot", "auftrag", "rechnung"]),
    "fr-FR": (["créer", "modifier", "partager", "exporter"], ["compte", "catalogue", "devis", "commande", "facture"]),
    "es-419": (["crear", "editar", "compartir", "exportar"], ["cuenta", "catálogo", "cotización", "pedido", "factura"]),
    "ja-JP": (["作成", "編集", "共有", "エクスポート"], ["アカウント", "カタログ", "見積", "注文", "請求書"]),
}


def write_catalogue(path: Path) -> None:
    rows = _Rows(Random(_SEED), datetime.now(UTC).replace(minute=0, second=0, microsecond=0, tzinfo=None))
    with closing(sqlite3.connect(path)) as database, database:
        for table, columns in _TABLES.items():
            database.execute(f"create table {table} ({columns})")
            places = ", ".join("?" for _ in columns.split(","))
            database.executemany(f"insert into {table} values ({places})", getattr(rows, table)())


class _Rows:
    """This makes the rows of each table, in the method that has the table's name."""

    def __init__(self, random: Random, now: datetime) -> None:
        self._random, self._now = random, now

    def _past_time(self) -> str:
        return str(self._now - timedelta(minutes=self._random.randrange(600, 900_000)))

    def _chance(self, share: float) -> bool:
        """Return true for about this share of the calls."""
        return self._random.random() < share

    def categories(self) -> Iterator[Row]:
        paths = _FAMILIES + ["/".join(pair) for pair in product(_FAMILIES, _MATERIALS)]
        paths += ["/".join(parts) for parts in product(_FAMILIES, _MATERIALS, ["metric", "imperial"])]
        for number, path in enumerate(paths, 1):
            yield number, path, path in ("hoses", "gears/ceramic"), self._past_time()

    def companies(self) -> Iterator[Row]:
        for number in range(1, COMPANIES + 1):
            slug = f"{self._random.choice(_PLACES)}-{self._random.choice(_TRADES)}-{number}"
            yield number, slug, f"/media/logos/{number}.png", self._chance(0.92), self._past_time()

    def catalogs(self) -> Iterator[Row]:
        for number in range(1, 701):
            slug = f"{self._random.choice(_FAMILIES)}-{number}"
            yield number, self._random.randint(1, COMPANIES), slug, self._chance(0.8), self._past_time()

    def communities(self) -> Iterator[Row]:
        return ((number, f"{family}-buyers", False, self._past_time()) for number, family in enumerate(_FAMILIES, 1))

    def products(self) -> Iterator[Row]:
        for number in range(1, 9601):
            name = f"{self._random.choice(_MATERIALS)}-{self._random.choice(_PARTS)}-{self._random.randint(4, 120)}mm"
            images = [f"//cdn.example.com/parts/{number}-{n}.jpg" for n in range(self._random.randint(0, 2))]
            video = {
                "thumbnail_loc": f"/media/stills/{number}.jpg",
                "title": f"Fitting the {name}",
                "description": "Tools, torque & a leak test, step by step.",
                "content_loc": f"https://cdn.example.com/videos/{number}.mp4",
                "duration": self._random.randint(40, 600),
                "family_friendly": True,
            }
            videos = json.dumps([video]) if number % 60 == 0 else None
            company = self._random.randint(1, COMPANIES)
            yield number, company, f"{name}-{number}", json.dumps(images), videos, self._chance(0.9), self._past_time()

    def users(self) -> Iterator[Row]:
        for number in range(1, 2001):
            handle = f"{self._random.choice(['buyer', 'engineer', 'einkäufer', 'técnico'])}-{number}"
            yield number, handle, self._chance(0.9), self._chance(0.55), self._past_time()

    def help_texts(self) -> Iterator[Row]:
        for topic, (verb, noun) in enumerate(product(range(4), range(5)), 1):
            for culture, (verbs, nouns) in _HELP.items():
                if culture == "en-US" or (topic % 7 and self._chance(0.7)):
                    yield topic, culture, f"{nouns[noun]}-{verbs[verb]}", self._past_time()

    def articles(self) -> Iterator[Row]:
        for number, (family, material) in enumerate(product(_FAMILIES, _MATERIALS[:3]), 1):
            published = self._now - timedelta(hours=3 * number**2)
            yield number, f"new-{material}-{family}", f"New {material} {family} are in stock", str(published)
