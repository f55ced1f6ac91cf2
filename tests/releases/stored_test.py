"""What each release wrote, and users may have stored, opens whole."""

import json
from dataclasses import asdict

from bench.harness.record import read_record
from tests.docs.pages import ROOT
from tests.releases.release import HERE, RELEASES, ReleaseTest


class StoredTest(ReleaseTest):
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
            folder = self.checkout_of(release)
            self.compile(HERE / "probe.c", folder)
            for saved in release.table("stored")["sequences"]:
                self.succeeds(
                    f"build/glyd pack {saved['model']} packed --overwrite", folder
                )
                for model in (saved["model"], "packed"):
                    with self.subTest(release.version, file=saved["file"], model=model):
                        more = len(saved["next"])
                        line = f"./probe restore {model} {saved['file']} {more}"
                        tokens = list(map(int, self.succeeds(line, folder).split()))
                        self.assertEqual(tokens, saved["tokens"] + saved["next"])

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
