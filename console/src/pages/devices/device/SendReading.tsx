import { useState } from "react";
import { http } from "@/api/client";
import { FormDialog } from "@/components/FormDialog";
import { JsonField, parseObject } from "@/components/JsonField";

export function SendReading({ device, onClose }: { device: string; onClose: () => void }) {
  const [text, setText] = useState("");
  const values = parseObject(text);
  return (
    <FormDialog
      title={`Send a reading as ${device}`}
      submit="Send"
      done="The reading is stored."
      disabled={!values || !Object.keys(values).length}
      onSubmit={() => http.POST("/telemetry", { body: { ...values, device } as never })}
      onClose={onClose}
    >
      <JsonField
        label="Values"
        description="Charts and models take them as if the device had sent them."
        placeholder='{"temperature": 21.5}'
        data-autofocus
        value={text}
        onChange={setText}
      />
    </FormDialog>
  );
}
