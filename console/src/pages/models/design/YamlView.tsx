import { Alert, Button, Group } from "@mantine/core";
import { useEffect, useEffectEvent, useMemo, useState } from "react";
import { body, http } from "@/api/client";
import { sentence } from "@/format/words";
import { keep, type Work } from "../document";
import { toYaml } from "../yaml";
import classes from "./Designer.module.css";
import type { Diagram } from "./useDiagram";

const PAUSE_MS = 300;

/** The server reads the text, as it would read a file, so that the two cannot disagree. */
export function YamlView({ diagram: { editing, editable } }: { diagram: Diagram }) {
  const { work, typed, stored } = editing;
  const [read, setRead] = useState<Work["document"]>();
  const [error, setError] = useState<string | null>(null);
  const written = useMemo(() => (read === work.document && work.text) || toYaml(work), [read, work]);
  const text = typed ?? written;

  const accept = useEffectEvent((document: Work["document"], source: string) => {
    if (document.name !== stored.name) {
      return setError(`The name must stay ${stored.name}. For another name, use “Save a copy”`);
    }
    setError(null);
    setRead(document);
    const values = keep(work.arguments, (_, name) => Object.hasOwn(document.parameters, name));
    editing.change({ document, arguments: values, text: source }, "yaml");
  });

  useEffect(() => {
    if (typed === undefined) return setError(null);
    const stop = new AbortController();
    const timer = setTimeout(
      () =>
        body(http.POST("/blocks/parse", { body: { text: typed }, signal: stop.signal })).then(
          (document) => stop.signal.aborted || accept(document, typed),
          (failure) => stop.signal.aborted || setError(failure.message.replace(/^the model:? /, "")),
        ),
      PAUSE_MS,
    );
    return () => {
      clearTimeout(timer);
      stop.abort();
    };
  }, [typed]);

  const lines = text.split("\n");
  return (
    <div className={classes.yaml}>
      <div className={classes.sheet}>
        <pre aria-hidden>{lines.map((_, place) => place + 1).join("\n")}</pre>
        <textarea
          aria-label="The model in YAML"
          spellCheck={false}
          autoCapitalize="off"
          wrap="off"
          readOnly={!editable}
          rows={lines.length + 1}
          value={text}
          onChange={(event) => editing.type(event.target.value)}
        />
      </div>
      {error && (
        <Alert color="red" radius={0} p="xs" flex="none">
          <Group justify="space-between" gap="xs">
            {sentence(error)}
            <Button size="compact-xs" variant="default" onClick={() => editing.type(undefined)}>
              Back to the last readable text
            </Button>
          </Group>
        </Alert>
      )}
    </div>
  );
}
