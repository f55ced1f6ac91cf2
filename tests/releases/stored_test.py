"""What each release wrote, and users may have stored, opens whole."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from bench.harness.record import read_record
from tests.docs.pages import ROOT
from tests.releases.release import RELEASES, ReleaseTest


class StoredTest(ReleaseTest):
    def plain_and_packed(self, saved: dict[str, Any], folder: Path) -> list[str]:
        """A saved file's model, with its other `config` if it has one, in both forms."""
        config = saved.get("config", f"{saved['model']}/config.json")
        script = f"""
            rm -rf plain packed
            cp -r {saved["model"]} plain
            cp {config} plain/config.json
            build/glyd pack plain packed"""
        self.succeeds(script, folder)
        return ["plain", "packed"]

    def test_the_files_are_still_those_of_the_release(self) -> None:
        for release in RELEASES:
            with self.subTest(release.version):
                sums = f"tests/releases/{release.version}/SHA256SUMS"
                self.succeeds(f"sha256sum --check --strict --quiet {sums}", ROOT)

    def test_packed_models_unpack_to_their_source_and_give_its_logits(self) -> None:
        for release in RELEASES:
            for packed in release.table("stored")["packed"]:
                with self.subTest(release.version, model=packed["folder"]):
                    folder = self.checkout_of(release)
                    script = f"""
                        build/glyd unpack {packed["folder"]} source >&2
                        build/glyd logits {packed["folder"]} --tokens 5,6,7 --output packed.npy >&2
                        build/glyd logits source --tokens 5,6,7 --output source.npy >&2
                        cmp packed.npy source.npy
                        cd source
                        find . -type f -printf '%P\\0' | xargs -0 sha256sum"""
                    self.assertCountEqual(
                        self.succeeds(script, folder).splitlines(),
                        packed["source"].splitlines(),
                    )

    def test_saved_sequences_give_their_tokens_and_go_on_as_they_did(self) -> None:
        for release in RELEASES:
            folder = self.with_probe(release)
            for saved in release.table("stored")["sequences"]:
                for model in self.plain_and_packed(saved, folder):
                    with self.subTest(release.version, file=saved["file"], model=model):
                        more = saved.get("next", [])
                        line = f"./probe restore {model} {saved['file']} {len(more)}"
                        tokens = list(map(int, self.succeeds(line, folder).split()))
                        self.assertEqual(tokens, saved["tokens"] + more)

    def test_saved_chats_give_their_request_and_tokens(self) -> None:
        chats = [(r, c) for r in RELEASES for c in r.table("stored").get("chats", [])]
        self.assertTrue(chats)
        folders = {release: self.with_probe(release) for release in dict(chats)}
        for release, saved in chats:
            for model in self.plain_and_packed(saved, folders[release]):
                with self.subTest(release.version, file=saved["file"], model=model):
                    line = f"./probe chat {model} {saved['file']}"
                    count, request = self.succeeds(line, folders[release]).split(
                        "\n", 1
                    )
                    self.assertEqual(int(count), saved["token_count"])
                    self.assertEqual(request, saved["request"])

    def test_benchmark_records_are_read_with_every_field(self) -> None:
        for release in RELEASES:
            paths = sorted(release.folder.glob("records/*.json"))
            self.assertTrue(paths)
            paths += sorted(ROOT.glob(f"bench/records/{release.version}/*/*.json"))
            for path in paths:
                with self.subTest(str(path.relative_to(ROOT))):
                    stored = json.loads(path.read_bytes())
                    read = asdict(read_record(path))
                    del stored["format"]
                    cells = zip(stored.pop("cells"), read["cells"], strict=True)
                    for was, now in [(stored, read), *cells]:
                        self.assertEqual({key: now.get(key) for key in was}, was)
