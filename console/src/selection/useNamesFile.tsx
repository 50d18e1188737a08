import { body, http, multipart, type Schemas, useAction } from "@/api/client";
import { EncodingSelect, needs } from "@/components/EncodingSelect";
import { Problem } from "@/components/states";

/** Reads the device names in a file. Render `problem`: it shows a refusal, and asks for an encoding if one is needed. */
export function useNamesFile() {
  const action = useAction(
    async ({
      file,
      encoding,
      use,
    }: {
      file: File;
      encoding?: string | null;
      use: (found: Schemas["NamesInFile"]) => void;
    }) => {
      const found = await body(http.POST("/imports/names", multipart({ file, encoding })));
      if (!found.names.length) throw new Error(`${file.name} holds no device names.`);
      use(found);
    },
    { inline: true },
  );
  const { error, variables } = action;
  return {
    ...action,
    problem: (
      <>
        <Problem error={error} />
        {variables && error && (variables.encoding || needs(error, "encoding")) && (
          <EncodingSelect value={null} onChange={(encoding) => action.mutate({ ...variables, encoding })} />
        )}
      </>
    ),
  };
}
