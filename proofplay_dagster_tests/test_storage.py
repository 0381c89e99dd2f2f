import pytest

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.storage import Missing, StorageError, open_storage


def test_a_folder_and_a_bucket_behave_alike(tmp_path, bucket_url):
    for location in (str(tmp_path), bucket_url):
        storage = open_storage(location, "SETTING")
        assert storage.sizes() == storage.sizes("days") == {}
        storage.write("days/day=1/plays.gz", b"old")
        storage.write("days/day=1/plays.gz", b"0123456789")
        storage.write("note", b"")
        assert storage.sizes() == {"days/day=1/plays.gz": 10, "note": 0}
        assert (storage.read("days/day=1/plays.gz", 2, 3), storage.read("note")) == (b"234", b"")
        storage.delete("days/day=1/plays.gz")
        storage.delete("days/day=1/plays.gz")
        assert storage.sizes("days") == {}
        with pytest.raises(Missing):
            storage.read("days/day=1/plays.gz")


def test_a_wrong_location_is_refused_and_its_secret_is_not_shown(tmp_path, s3_server, bucket_url):
    for location in ("backups", "ftp://host/x", "s3://key:se/cret@bucket", f"{bucket_url}&regoin=x"):
        with pytest.raises(ProofplayError, match="SETTING must be a folder's full path"):
            open_storage(location, "SETTING")
    with pytest.raises(StorageError, match="mount it"):
        open_storage(str(tmp_path / "unmounted"), "SETTING")
    for location in (bucket_url.replace("slash", "typo"), s3_server.url("no-such-bucket")):
        with pytest.raises(StorageError, match=r"^s3://[\w/-]+ cannot be written") as refusal:
            open_storage(location, "SETTING").write("note", b"text")
        assert s3_server.secret[-16:] not in str(refusal.value)
