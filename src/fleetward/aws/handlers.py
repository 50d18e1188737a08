"""The classes whose methods are AWS's operations, each after those that it needs."""

from fleetward.aws.certificates import Certificates
from fleetward.aws.data_plane import DataPlane
from fleetward.aws.endpoints import Endpoints
from fleetward.aws.events import Events
from fleetward.aws.executions import JobExecutions, JobsData
from fleetward.aws.index import Index
from fleetward.aws.job_events import JobEvents
from fleetward.aws.job_templates import JobTemplates
from fleetward.aws.job_topics import JobTopics
from fleetward.aws.jobs import Jobs
from fleetward.aws.registration import Registration
from fleetward.aws.registration_tasks import RegistrationTasks
from fleetward.aws.tags import Tags
from fleetward.aws.thing_groups import ThingGroups
from fleetward.aws.thing_types import ThingTypes
from fleetward.aws.things import Things

HANDLERS: tuple[type, ...] = (
    Tags,
    Events,
    Things,
    ThingTypes,
    ThingGroups,
    Index,
    DataPlane,
    Endpoints,
    Jobs,
    JobTemplates,
    JobExecutions,
    JobsData,
    JobTopics,
    JobEvents,
    Certificates,
    Registration,
    RegistrationTasks,
)
