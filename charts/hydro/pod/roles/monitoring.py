"""The command of the monitoring container."""
from base import anna
from base.process import begin

if __name__ == '__main__':
    begin()
    anna.start_server().supervise()
