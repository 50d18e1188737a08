import { Button, SimpleGrid, Stack } from "@mantine/core";
import { Plug } from "lucide-react";
import { useEffect } from "react";
import { api } from "@/api/client";
import { useMay } from "@/api/session";
import { useParameters } from "@/components/address";
import { PageHeader } from "@/components/layout";
import { Loaded } from "@/components/states";
import { OpenAlarms, Rollouts } from "./Activity";
import { FeaturedChart } from "./FeaturedChart";
import { Figures } from "./Figures";
import { FirstReading } from "./FirstReading";

export default function Overview() {
  const [{ connect }, setParameters] = useParameters();
  const mayConnect = useMay("operator");
  const devices = api.useQuery("get", "/devices", { params: { query: { limit: 0 } } });
  const isEmpty = mayConnect && devices.data?.total === 0;
  // Kept in the address, so that the guide stays when its first step has added a device.
  useEffect(() => {
    if (isEmpty && !connect) setParameters({ connect: 1 });
  }, [isEmpty, connect, setParameters]);

  if (mayConnect && (connect || isEmpty)) return <FirstReading />;
  return (
    <>
      <PageHeader title="Overview">
        {mayConnect && (
          <Button
            variant="default"
            leftSection={<Plug />}
            onClick={() => setParameters({ connect: 1 }, { push: true })}
          >
            Connect a device
          </Button>
        )}
      </PageHeader>
      {devices.data ? (
        <Stack gap="sm">
          <Figures devices={devices.data.total} />
          <FeaturedChart />
          <SimpleGrid cols={{ base: 1, lg: 2 }} spacing="sm">
            <OpenAlarms />
            <Rollouts />
          </SimpleGrid>
        </Stack>
      ) : (
        <Loaded query={devices}>{() => null}</Loaded>
      )}
    </>
  );
}
