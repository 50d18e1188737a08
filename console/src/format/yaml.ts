import { parseDocument, visit } from "yaml";

const NUMBER = /^[-+]?(\.\d+|(0|[1-9]\d*)(\.\d*)?)([eE][-+]?\d+)?$/;

/** Parses YAML as the server does, to which `007` and `0x1F` are text. */
export function readYaml(text: string) {
  const yaml = parseDocument(text, { logLevel: "error" });
  visit(yaml, {
    Scalar(_, scalar) {
      if (typeof scalar.value === "number" && !NUMBER.test(scalar.source ?? "")) scalar.value = scalar.source;
    },
  });
  return yaml;
}

/** The plain data in some YAML. It throws the first fault. */
export function parseYaml(text: string): unknown {
  const yaml = readYaml(text);
  if (yaml.errors[0]) throw new Error(yaml.errors[0].message.split(/:?\n/)[0]);
  return yaml.toJS({ maxAliasCount: 0 });
}

export { stringify } from "yaml";
