"""Import a review queue into a real Label Studio, answer it through the API, and read the exports.

python benchmarks/label_studio_round_trip.py LABEL_STUDIO_EXECUTABLE

Install `label-studio` in an environment of its own. The script starts it on loopback with a
temporary database, with analytics, Sentry and version checks off, and stops it afterwards.
"""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx2

import dissensus

EXAMPLES = Path(__file__).parents[1] / "examples"
ANNOTATOR_COUNT, VOTES_PER_TASK = 4, 3
STARTUP_TIMEOUT_SECONDS = 900
OFFLINE_SETTINGS = {
    "LABEL_STUDIO_COLLECT_ANALYTICS": "false",
    "LABEL_STUDIO_LATEST_VERSION_CHECK": "false",
    "LABEL_STUDIO_FEATURE_FLAGS_OFFLINE": "true",
    "LABEL_STUDIO_SENTRY_DSN": "",
    "LABEL_STUDIO_FRONTEND_SENTRY_DSN": "",
}


@contextmanager
def run_label_studio(executable, directory):
    """Yield the URL of a Label Studio that stores its data in `directory`."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    command = [executable, "start", "--no-browser", "--internal-host", "127.0.0.1"]
    command += ["--port", str(port), "--data-dir", str(directory)]
    log_path = directory / "server.log"
    with log_path.open("w") as log:
        environment = os.environ | OFFLINE_SETTINGS
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
        while True:
            with socket.socket() as connection:
                if connection.connect_ex(("127.0.0.1", port)) == 0:
                    break
            if process.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"Label Studio did not start:\n{log_path.read_text()[-2000:]}")
            time.sleep(1)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.terminate()
        process.wait()


def register_annotator(client, email):
    """Create an account, leave `client` logged in to it, and return the user's id."""
    client.get("/user/signup/")
    form = {"email": email, "password": secrets.token_urlsafe(), "how_find_us": "Other"}
    client.post("/user/signup/", data=form | {"csrfmiddlewaretoken": client.cookies["csrftoken"]})
    client.headers["X-CSRFToken"] = client.cookies["csrftoken"]
    return client.get("/api/current-user/whoami").raise_for_status().json()["id"]


def create_project(client, classes, tasks_path):
    choices = "".join(f'<Choice value="{name}"/>' for name in classes)
    settings = {
        "title": "Review queue",
        "label_config": '<View><Text name="text" value="$text"/>'
        f'<Choices name="label" toName="text">{choices}</Choices></View>',
        "maximum_annotations": VOTES_PER_TASK,
    }
    project_id = client.post("/api/projects/", json=settings).raise_for_status().json()["id"]
    files = {"file": (tasks_path.name, tasks_path.read_bytes())}
    client.post(f"/api/projects/{project_id}/import", files=files).raise_for_status()
    return project_id


def submit_answers(client, project_id, classes, user_id):
    """Answer each task that the labelling stream offers, and yield its item id and the label."""
    while (response := client.get(f"/api/projects/{project_id}/next/")).status_code != 404:
        task = response.raise_for_status().json()
        label = classes[(task["id"] + user_id) % len(classes)]
        result = {"from_name": "label", "to_name": "text", "type": "choices"}
        annotation = {"result": [result | {"value": {"choices": [label]}}]}
        client.post(f"/api/tasks/{task['id']}/annotations/", json=annotation).raise_for_status()
        yield task["data"]["dissensus_id"], label


def check_export(path, queue, expected_votes):
    corpus = dissensus.read(path)
    ids, classes = corpus.items.ids, corpus.scale.classes
    votes = [(ids[item], classes[label]) for item, label in corpus.votes["item", "label"].rows()]
    assert sorted(votes) == sorted(expected_votes), votes
    assert dict(zip(ids, corpus.items.judged, strict=True)) == dict(
        queue.table["id", "text"].rows()
    )
    assert corpus.annotator_count == VOTES_PER_TASK
    print(f"{path.name}: {len(corpus)} items and {len(votes)} votes, as they were submitted")


def main(executable):
    model = dissensus.fit(dissensus.read(EXAMPLES / "comments.csv"))
    queue = dissensus.triage(model, EXAMPLES / "new_comments.txt")
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        queue.save(directory / "queue.json")
        url = stack.enter_context(run_label_studio(executable, directory))
        clients = {}
        for index in range(ANNOTATOR_COUNT):
            client = stack.enter_context(httpx2.Client(base_url=url, timeout=120, trust_env=False))
            clients[register_annotator(client, f"annotator{index}@example.org")] = client
        print("Label Studio", client.get("/api/version/").json()["release"])
        project_id = create_project(client, model.classes_, directory / "queue.json")

        columns = client.get("/api/dm/columns/", params={"project": project_id}).json()["columns"]
        visible = {column["id"] for column in columns if column.get("parent") == "data"}
        print("Data columns that annotators see:", ", ".join(sorted(visible)))
        assert visible == {"id", "dissensus_id", "text"}

        votes = []
        for user_id, client in clients.items():
            votes += submit_answers(client, project_id, model.classes_, user_id)
        offered_ids, queued_ids = [item for item, _ in votes], queue.table["id"].to_list()
        print("Queued:", *queued_ids, "\nOffered:", *offered_ids)
        # Later annotators get the started tasks in random order, and the last one gets none.
        assert offered_ids[: len(queued_ids)] == queued_ids
        assert sorted(offered_ids) == sorted(queued_ids * VOTES_PER_TASK)

        for export_type, suffix in {"JSON": "json", "JSON_MIN": "json", "CSV": "csv"}.items():
            parameters = {"exportType": export_type}
            response = client.get(f"/api/projects/{project_id}/export", params=parameters)
            path = directory / f"export-{export_type.lower()}.{suffix}"
            path.write_bytes(response.raise_for_status().content)
            check_export(path, queue, votes)


if __name__ == "__main__":
    main(*sys.argv[1:])
