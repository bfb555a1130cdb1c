"""The simulated providers' own limiters. They share no code with the agent, so they can judge it."""

from abc import ABC, abstractmethod
from collections import deque


class Limiter(ABC):
    def __init__(self, limit: int, window: float) -> None:
        self.limit, self.window = limit, window

    @abstractmethod
    def remaining(self, t: float) -> float:
        """Also moves the limiter on to `t`, so it is called before the others."""

    @abstractmethod
    def take(self, t: float, cost: int) -> None: ...

    @abstractmethod
    def reset(self, t: float) -> float:
        """The seconds that its reset header shows."""

    def wait(self, t: float, cost: int) -> float:
        """The seconds that it tells a refused call to wait."""
        return self.reset(t)


class TokenBucket(Limiter):
    """Refills continuously. Its reset is the time until it is full again."""

    def __init__(self, limit: int, window: float) -> None:
        super().__init__(limit, window)
        self.level, self.at = float(limit), 0.0

    def remaining(self, t: float) -> float:
        self.level = min(self.limit, self.level + (t - self.at) * self.limit / self.window)
        self.at = t
        return self.level

    def take(self, t: float, cost: int) -> None:
        self.level -= cost

    def reset(self, t: float) -> float:
        return (self.limit - self.level) * self.window / self.limit

    def wait(self, t: float, cost: int) -> float:
        return (cost - self.level) * self.window / self.limit


class FixedWindow(Limiter):
    """Refills all at once. A window opens with the first call after the last one closed."""

    def __init__(self, limit: int, window: float) -> None:
        super().__init__(limit, window)
        self.used, self.ends = 0, 0.0

    def remaining(self, t: float) -> float:
        if t >= self.ends:
            self.used, self.ends = 0, t + self.window
        return self.limit - self.used

    def take(self, t: float, cost: int) -> None:
        self.used += cost

    def reset(self, t: float) -> float:
        return self.ends - t


class SlidingLog(Limiter):
    """Each call's cost comes back one window after it was spent."""

    def __init__(self, limit: int, window: float) -> None:
        super().__init__(limit, window)
        self.used = 0
        self.log: deque[tuple[float, int]] = deque()

    def remaining(self, t: float) -> float:
        while self.log and self.log[0][0] <= t - self.window:
            self.used -= self.log.popleft()[1]
        return self.limit - self.used

    def take(self, t: float, cost: int) -> None:
        self.used += cost
        self.log.append((t, cost))

    def reset(self, t: float) -> float:
        return self.log[0][0] + self.window - t if self.log else 0.0
