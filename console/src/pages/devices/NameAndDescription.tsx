import { TextInput } from "@mantine/core";

interface Named {
  name: string;
  description: string;
}

/** The first fields of a group's or a list's form. Only a new one can be given its name. */
export function NameAndDescription<Form extends Named>({
  isNew,
  form,
  onChange,
}: {
  isNew: boolean;
  form: Form;
  onChange: (form: Form) => void;
}) {
  const bind = (key: keyof Named) => ({
    value: form[key],
    onChange: (event: { target: { value: string } }) => onChange({ ...form, [key]: event.target.value }),
  });
  return (
    <>
      {isNew && <TextInput label="Name" data-autofocus {...bind("name")} />}
      <TextInput label="Description" placeholder="Optional" {...bind("description")} />
    </>
  );
}
