import os
import subprocess

import docker
import pytest

import orchard_gym as og
from orchard_gym.core.errors import InputError
from orchard_gym.sandboxes import docker as backend
from orchard_gym.sandboxes.protocol import DEFAULT_IMAGE
from tests.envs.swe.harbor.plays import bash, solve
from tests.envs.swe.harbor.tasks import GREETING, OFFLINE, PYTHON
from tests.infra import DOWNLOADS, images

# To the Harbor code this is a backend like any other, whose images it can neither build nor examine.
WITHOUT_BUILDER = "orchard_gym.sandboxes.docker:DockerSandbox"

RICH = f"""\
ARG BASE={images.BASH}
ARG EARLY=early
FROM $BASE
ARG EARLY
ARG ONLY_IN_BUILD="a b"
ENV ONE=1 TWO="two words" THREE=${{UNSET:-three}} FOUR='$ONE' FIVE=a\\ b
ENV OLD_FORM $ONE and "$TWO"
ENV PATH=/srv/bin:$PATH
WORKDIR /srv
WORKDIR app
COPY data/ ./copied
COPY data/*.txt name.txt ./flat/
COPY ["name.txt", "re named"]
COPY --chown=7:8 name.txt owned
ADD name.txt /srv
COPY . /srv/all
SHELL ["/bin/bash", "-c"]
RUN echo "$EARLY $ONLY_IN_BUILD $ONE" {{a,b}} >said \\
    # a comment
    && rm /bin/yes && rmdir /workspace && ln -s said /workspace && mkdir -m 700 empty
RUN ["touch", "by list"]
CMD ["false"]
"""
SHOW = (
    "pwd; env | sort; cat said; ls -d /bin/yes; readlink /workspace; "
    "find /srv | sort | while read -r name; do stat -c '%A %u %g %n' \"$name\"; done"
)


def built_from(text):
    return GREETING | {"environment/Dockerfile": f"FROM {images.BASH}\nWORKDIR /app\n{text}\n"}


@pytest.mark.docker
def test_an_image_is_built_once_for_each_content(harbor, engine, tmp_path):
    task = built_from("COPY . .\nRUN cat /proc/sys/kernel/random/uuid >id")
    task |= {"environment/.dockerignore": "# notes\n*.md\n", "environment/notes.md": "first"}
    (tmp_path / "private").write_text("secret")
    (tmp_path / "task" / "environment").mkdir(parents=True)
    (tmp_path / "task" / "environment" / "link").symlink_to(tmp_path / "private")
    first = bash(harbor(task), "cat id link notes.md")
    assert "secret" not in first and "first" not in first
    assert bash(harbor(task | {"environment/notes.md": "second"}), "cat id link notes.md") == first
    assert bash(harbor(task | {"environment/name.txt": "grace"}), "cat id link notes.md") != first


@pytest.mark.docker
@pytest.mark.parametrize("runtime", ["docker", WITHOUT_BUILDER])
@pytest.mark.parametrize(
    ("step", "seconds", "said"),
    [("RUN echo $((6 * 7)); false", 60, "42"), ("RUN sleep 30", 1, "more than 1 s|is up")],
)
def test_a_build_that_fails_is_a_fault(harbor, engine, runtime, step, seconds, said):
    with pytest.raises(og.Fault, match=said) as caught:
        harbor(
            built_from(step) | {"task.toml": f"[environment]\nbuild_timeout_sec = {seconds}"}, runtime=runtime
        )
    assert caught.value.code == "image_unavailable"


@pytest.mark.docker
def test_newer_syntax_goes_to_buildkit(harbor, engine, monkeypatch, tmp_path):
    task = built_from("COPY --chmod=600 name.txt .")
    monkeypatch.setenv("PATH", "/nonexistent")
    with pytest.raises(og.Fault, match="needs BuildKit"):
        harbor(task)
    monkeypatch.setenv("PATH", str(DOWNLOADS / "docker/docker-pkg/deb/usr/bin"))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path / "client"))
    assert bash(harbor(task), "stat -c %a name.txt") == "600\n"


@pytest.mark.docker
def test_buildkit_builds_on_the_current_contexts_engine(harbor, engine, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(DOWNLOADS / "docker/docker-pkg/deb/usr/bin"))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path / "client"))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("DOCKER_CONTEXT", raising=False)
    (tmp_path / "client").mkdir()
    host = os.environ["DOCKER_HOST"]
    monkeypatch.delenv("DOCKER_HOST")
    for words in (["create", "desktop", "--docker", f"host={host}"], ["use", "desktop"]):
        subprocess.run(["docker", "context", *words], check=True, capture_output=True)
    assert docker.ContextAPI.get_current_context().Host == host  # never the machine's own engine
    monkeypatch.setattr(backend, "_connect", backend._connect.__wrapped__)
    assert bash(harbor(built_from("COPY --chmod=640 name.txt .")), "stat -c %a name.txt") == "640\n"


@pytest.mark.docker
def test_a_build_without_docker_gives_what_dockers_does(harbor, engine):
    task = GREETING | {
        "environment/Dockerfile": RICH,
        **{f"environment/data/{name}": name for name in ("a.txt", "b.csv", "deep/c.txt", ".hidden")},
    }
    theirs, ours = (bash(harbor(task, runtime=runtime), SHOW) for runtime in ("docker", WITHOUT_BUILDER))
    assert ours == theirs and "early a b 1 a b" in ours and "7 8 /srv/app/owned" in ours


@pytest.mark.docker
def test_a_build_without_docker_takes_heredocs_and_is_graded(harbor, engine):
    task = built_from("RUN cat <<'END' >first\nada\nEND\nRUN <<END\ncp first name.txt\nEND")
    assert solve(harbor(task, runtime=WITHOUT_BUILDER))[0] == 1


@pytest.mark.docker
@pytest.mark.parametrize(
    ("step", "said"),
    [
        ("FROM other", "several stages"),
        ("COPY --from=other /a /a", "COPY --from"),
        ("RUN --mount=type=cache,target=/a true", "RUN --mount"),
        ("ADD https://example.invalid/a /a", "ADD https"),
        ("ENV A=${PATH#/}", r"\$\{PATH#/\}"),
    ],
)
def test_a_build_without_docker_names_what_it_cannot_do(harbor, engine, step, said):
    with pytest.raises(og.Fault, match=f"Only a Docker engine .* {said}"):
        harbor(built_from(step), runtime=WITHOUT_BUILDER)


@pytest.mark.docker
def test_an_images_own_directory_and_user_count(harbor, engine):
    def task_on(change, name):
        container = engine.create_container(images.BASH)
        engine.commit(container, "localhost/harbor", name, changes=[change])
        engine.remove_container(container)
        task = {name: text for name, text in GREETING.items() if not name.startswith("environment/")}
        return task | {"task.toml": f'{OFFLINE}docker_image = "localhost/harbor:{name}"'}

    for runtime in ("docker", WITHOUT_BUILDER):
        assert bash(harbor(task_on("WORKDIR /srv/own", "moved"), runtime=runtime), "pwd") == "/srv/own\n"
    env = harbor(task_on("LABEL a=b", "rooted"))
    env.step(og.call("write_file", path="relative", content="found\n"))
    assert bash(env, "pwd; cat /relative") == "/\nfound\n"
    with pytest.raises(InputError, match="the image's USER 1000"):
        harbor(task_on("USER 1000", "user"))


@pytest.mark.apptainer
def test_on_apptainer_a_dockerfile_is_built_and_the_images_configuration_counts(harbor, apptainer):
    with pytest.raises(InputError, match="the image's USER 1234"):
        harbor(PYTHON, runtime="apptainer")
    recipe = (
        f"FROM {DEFAULT_IMAGE}\nUSER root\nENTRYPOINT []\nWORKDIR /app\nCOPY README .\nRUN rm /usr/bin/yes"
    )
    env = harbor(PYTHON | {"task.toml": OFFLINE, "environment/Dockerfile": recipe})
    assert bash(env, "ls; command -v yes; echo $FROM_IMAGE") == "README\nyes\n"
    assert solve(env)[0] == 1
