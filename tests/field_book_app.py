"""A stand-in for the Field Book app, with its rules for imports and its two layouts of export."""

import csv
import datetime as dt
import zipfile

_OWN = ["trait", "value", "timestamp", "person", "location", "number"]
_NEWER = ["photo_uri", "video_uri", "audio_uri", "device_name"]


def _rows(file):
    with file.open(encoding="utf-8", newline="") as lines:  # it keeps a byte order mark
        return list(csv.reader(lines))


class App:
    def __init__(self, start="2025-07-28 09:00:00"):
        self.fields, self.traits, self.observations = {}, {}, []
        self.now = dt.datetime.fromisoformat(start)

    def load(self, file):
        """Import a field by its first column, and the traits beside it. Give its entries."""
        columns, *rows = _rows(file)
        ids, used = [row[0] for row in rows], {e[0] for f in self.fields.values() for e in f[1:]}
        assert file.stem not in self.fields, "a field of this name exists"
        assert len(set(ids) - used) == len(ids), "the IDs are not unique among all fields"
        assert not set("".join(ids)) & set("/\\") and all(ids)
        assert not set("".join([file.stem, *columns])) & set('/?<>\\*|"\ufeff')
        assert len(set(columns)) == len(columns) >= 3
        self.fields[file.stem], self.field = [columns, *rows], file.stem
        for name, kind, default, low, high, _, categories, shown, at in _rows(
            file.with_suffix(".trt")
        )[1:]:
            assert shown == "true" and int(at) and not default
            self.traits.setdefault(name, (kind, low, high, categories.split("/")))
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def record(self, entry, trait, value, again=False):
        """Enter a value in place of the last one or, `again`, as a repeated measure."""
        kind, low, high, categories = self.traits[trait]
        if value != "NA" and kind == "numeric":
            assert float(low or "-inf") <= float(value) <= float(high or "inf")
        elif value != "NA" and kind == "categorical":
            assert set(value.split(":")) <= set(categories)
        key = [next(iter(entry.values())), trait]
        if not again:
            self.observations = [own for own in self.observations if own[:2] != key]
        number = 1 + sum(own[:2] == key for own in self.observations)
        self.now += dt.timedelta(seconds=41.379)
        stamp = f"{self.now.isoformat(' ', 'milliseconds')}-05:00"
        self.observations.append([*key, str(value), stamp, " ", "46.9; -97.2", str(number)])

    def export(self, folder, layout, only_id=False):
        """`layout` is "database", "table" or "both", which come in a zip."""
        stem = f"{self.now:%Y-%m-%d-%H-%M-%S}_{self.field}"
        folder.mkdir(parents=True, exist_ok=True)
        if layout == "both":
            with zipfile.ZipFile(target := folder / f"{stem}.zip", "w") as packed:
                for own in ("database", "table"):
                    file = self.export(folder.with_name("archive"), own, only_id)
                    packed.write(file, file.name)
            return target
        columns, *entries = (row[:1] if only_id else row for row in self.fields[self.field])
        if layout == "database":
            seen = [(e, own) for e in entries for own in self.observations if own[0] == e[0]]
            rows = [[*e, *own[1:], "", "", "", "Tab A8"] for e, own in seen]
            rows = [columns + _OWN + _NEWER, *rows]
        else:
            first = {tuple(own[:2]): own[2] for own in reversed(self.observations)}
            rows = [e + [first.get((e[0], trait)) for trait in self.traits] for e in entries]
            rows = [[*columns, *self.traits], *rows]
        quoted = (["" if c is None else '"' + c.replace('"', '""') + '"' for c in r] for r in rows)
        text = "".join(",".join(row) + "\n" for row in quoted)
        (target := folder / f"{stem}_{layout}.csv").write_bytes(text.encode())
        return target
